"""Writes problem strings."""

from collections.abc import Iterable, Sequence


def joined(values: Iterable[object], separator: str = "x") -> str:
    return separator.join(map(str, values))


def layer_text(
    x_shape: Sequence[int],
    w_shape: Sequence[int],
    stride: Iterable[int],
    padding: Iterable[object],
    dilation: Iterable[int],
    transposed: bool,
    output_padding: Iterable[int],
    groups: int,
) -> str:
    """The sizes of a layer. Raises ValueError if the weights do not fit the input."""
    if not 3 <= len(x_shape) == len(w_shape) <= 5:
        raise ValueError(
            f"x and w must both have 3, 4 or 5 dimensions, not {len(x_shape)} and {len(w_shape)}"
        )
    inputs, outputs = (w_shape[0], w_shape[1] * groups)[:: 1 if transposed else -1]
    if x_shape[1] != inputs:
        raise ValueError(f"x has {x_shape[1]} channels, but w and groups ask for {inputs}")
    return (
        f"n{x_shape[0]},c{inputs},{joined(x_shape[2:])},k{outputs},f{joined(w_shape[2:])},"
        f"s{joined(stride)},p{joined(padding)},d{joined(dilation)},g{groups},"
        f"op{joined(output_padding)}{',transposed' if transposed else ''}"
    )


def strides_text(x: Iterable[int], w: Iterable[int], y: Iterable[int]) -> str:
    return f"x={joined(x, ':')},w={joined(w, ':')},y={joined(y, ':')}"


def product_text(
    sizes: Sequence[int], a: Sequence[int], b: Sequence[int], c: Sequence[int]
) -> tuple[str, bool] | None:
    """C = A B as a pointwise convolution, and whether A is its weights rather than its input.

    `sizes` are batch, rows, depth and columns; the others are each matrix's three strides. Gives
    None if the batch does not fit one convolution.
    """
    batch, rows, depth, columns = sizes
    ways = [
        (rows, columns, (a[0], a[2], a[1]), (b[0], b[2], b[1]), (c[0], c[2], c[1]), False),
        (columns, rows, tuple(b), tuple(a), tuple(c), True),
    ]
    for pixels, outputs, x, w, y, a_is_weights in ways if rows >= columns else ways[::-1]:
        if batch == 1 or w[0] == 0:
            counts = f"n{batch},c{depth},k{outputs}"
        elif (x[0], w[0], y[0]) == (depth * x[1], outputs * w[1], outputs * y[1]):
            counts = f"n1,c{batch * depth},k{batch * outputs},g{batch}"
        else:
            continue
        return f"{counts},{pixels},f1,{strides_text(x, (*w[1:], 0), y)}", a_is_weights
    return None
