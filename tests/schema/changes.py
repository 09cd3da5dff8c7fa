"""Show what a JAX release changed in the messages that xrt reads."""

import argparse
from collections.abc import Iterator

from tests.schema import plugin, table
from tests.schema.table import Table


def _changed_fields(old: Table, new: Table, old_name: str, new_name: str) -> Iterator[str]:
    before, after = old[old_name].fields, new[new_name].fields
    for number in sorted(before.keys() | after.keys()):
        if number not in after:
            yield f"  - {number} {before[number]}"
        elif number not in before:
            yield f"  + {number} {after[number]}"
        elif before[number] != after[number]:
            retyped = table.wire_form(old, before[number]) != table.wire_form(new, after[number])
            yield f"  {'!' if retyped else '~'} {number} {before[number]} -> {after[number]}"


def changes(old: Table, new: Table) -> Iterator[str]:
    """Lines of a report: + added, - removed, ! another wire type, ~ another name or message."""
    pairs = table.paired(old, new, [(root, root) for root in table.ROOTS])
    for old_name, new_name in pairs:
        if lines := list(_changed_fields(old, new, old_name, new_name)):
            yield old_name if old_name == new_name else f"{old_name} -> {new_name}"
            yield from lines
    for name in sorted(new.keys() - old.keys() - {new_name for _, new_name in pairs}):
        yield f"new {new[name].kind} {name}"
        yield from (f"  + {number} {field}" for number, field in sorted(new[name].fields.items()))


def main() -> None:
    known = table.releases()
    parser = argparse.ArgumentParser(
        prog="python -m tests.schema.changes", description=__doc__, epilog=changes.__doc__
    )
    parser.add_argument("--from", dest="old", choices=known, default=known[-1], help="default: the newest")
    parser.add_argument("--to", dest="new", choices=known, help="default: the CUDA plugin that is installed")
    parser.add_argument(
        "--save", action="store_true", help="store the installed plugin's table for the tests"
    )
    arguments = parser.parse_args()

    if arguments.new:
        version, new = arguments.new, table.load(arguments.new)
    else:
        version, libraries = plugin.installed_libraries()
        files = [file for library in libraries for file in plugin.descriptors(library)]
        new = table.reachable(table.from_descriptors(files))
    print(f"JAX {arguments.old} -> {version}")
    print("\n".join(changes(table.load(arguments.old), new)) or "No message changed.")
    if arguments.save:
        table.save(version, new)


if __name__ == "__main__":
    main()
