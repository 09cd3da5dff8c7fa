"""What tests share: the built command, stored cases, tensor files and comparison."""
