"""Markdown tables that are printed a row at a time, as the figures come in."""


def show_time(seconds):
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.2f} µs"


class Table:
    def __init__(self, widths):
        """`widths` has the width of each column, by its heading."""
        self.widths = widths

    def print_heading(self):
        self.print_row(*self.widths)
        self.print_row(*("-" * (width - 1) + ":" for width in self.widths.values()))

    def print_row(self, *cells):
        """Cells that are left out at the end stay empty."""
        cells += ("",) * (len(self.widths) - len(cells))
        pairs = zip(cells, self.widths.values(), strict=True)
        print("|", " | ".join(f"{cell:>{width}}" for cell, width in pairs), "|", flush=True)
