import contextlib


class Tuning:
    @contextlib.contextmanager
    def applied(self, label, is_local):
        yield {}


@contextlib.contextmanager
def open_tuning(t, target):
    yield Tuning()
