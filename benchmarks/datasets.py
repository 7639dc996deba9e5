"""Read a real dataset as the pipeline does, but with no DVC."""

from benchmarks.measure import CHECKOUT
from s3dalc.config.datasets import Dataset, find_dataset
from s3dalc.data.catalogue.fetch import fetch
from s3dalc.data.catalogue.layout import Contents, read_contents


def read_dataset(name: str, path: str | None) -> tuple[Dataset, Contents]:
    dataset = find_dataset(name, CHECKOUT / "datasets")
    return dataset, read_contents(dataset, fetch(dataset, path), skip_unreadable=False)
