"""The same table in each family of dtypes that users bring."""

import pandas as pd
import pyarrow as pa

NULLABLE = {"f": "Float64", "i": "Int64", "b": "boolean", "O": "string"}


def plain_columns(x):
    return x.select_dtypes(exclude="category")


def as_nullable(x):
    kinds = {name: dtype.kind for name, dtype in plain_columns(x).dtypes.items()}
    return x.astype({name: NULLABLE[kind] for name, kind in kinds.items() if kind in NULLABLE})


def as_arrow_dtypes(x):
    converted = pa.Table.from_pandas(x, preserve_index=False).to_pandas(types_mapper=pd.ArrowDtype)
    return converted.set_axis(x.index)


FORMS = {
    "numpy": lambda x: x,
    "nullable": as_nullable,
    "arrow": as_arrow_dtypes,
    "objects": lambda x: x.astype(dict.fromkeys(plain_columns(x), object)),
}
