import random

import pandas as pd
import pytest


@pytest.fixture
def baskets():
    """Seeded baskets, including an empty one and one with a repeated item."""
    generator = random.Random(7)
    products = ["beer", "bread", "crème", "it's", "milk", "tea"]
    return [generator.sample(products, generator.randint(1, 4)) for _ in range(40)] + [[], ["tea", "tea"]]


@pytest.fixture
def sales(baskets):
    """One row for each item of `baskets`. The empty basket has a row without a product."""
    rows = [(index, item) for index, basket in enumerate(baskets) for item in basket or [None]]
    return pd.DataFrame(rows, columns=["order_id", "product"])
