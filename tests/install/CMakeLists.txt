# The ways to install are tried by `make test-install`.

if(TARGET xrt_minimal)
  add_test(NAME minimal_example COMMAND xrt_minimal ${PROJECT_SOURCE_DIR}/tests/fixtures/models/linear)
  # A pattern overrides the exit status, so it allows nothing else, such as a sanitizer's report.
  set_tests_properties(minimal_example PROPERTIES PASS_REGULAR_EXPRESSION "^3.75 -4 4.75 2.5 -8 0.75\n$")
endif()
