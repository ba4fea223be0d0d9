"""The 59 medium tasks of the Tabular Benchmark (Grinsztajn, Oyallon and Varoquaux, 2022)."""

from functools import partial
from pathlib import Path

from tabtree.data.dataset import Dataset, Entry, Splitter, read_parquet_table
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.splits import benchmark_split
from tabtree.data.storage import openml

# OpenML data ids. `clf` is balanced binary classification and `reg` is regression; `num` sets
# have numeric columns only and `cat` sets have categorical ones too.
DATA_IDS = {
    "clf_num": {
        "bank-marketing": 44126,
        "Bioresponse": 45019,
        "california": 45028,
        "covertype": 44121,
        "credit": 44089,
        "default-of-credit-card-clients": 45020,
        "Diabetes130US": 45022,
        "electricity": 44120,
        "eye_movements": 44130,
        "heloc": 45026,
        "Higgs": 44129,
        "house_16H": 44123,
        "jannis": 45021,
        "MagicTelescope": 44125,
        "MiniBooNE": 44128,
        "pol": 44122,
    },
    "clf_cat": {
        "albert": 45035,
        "compas-two-years": 45039,
        "covertype": 44159,
        "default-of-credit-card-clients": 45036,
        "electricity": 44156,
        "eye_movements": 44157,
        "road-safety": 45038,
    },
    "reg_num": {
        "abalone": 45033,
        "Ailerons": 44137,
        "Bike_Sharing_Demand": 44142,
        "Brazilian_houses": 44141,
        "cpu_act": 44132,
        "delays_zurich_transport": 45034,
        "diamonds": 44140,
        "elevators": 44134,
        "house_16H": 44139,
        "house_sales": 44144,
        "houses": 44138,
        "medical_charges": 44146,
        "MiamiHousing2016": 44147,
        "nyc-taxi-green-dec-2016": 44143,
        "pol": 44133,
        "sulfur": 44145,
        "superconduct": 44148,
        "wine_quality": 44136,
        "yprop_4_1": 45032,
    },
    "reg_cat": {
        "abalone": 45042,
        "Airlines_DepDelay_1M": 45047,
        "Allstate_Claims_Severity": 45046,
        "analcatdata_supreme": 44055,
        "Bike_Sharing_Demand": 44063,
        "Brazilian_houses": 44062,
        "delays_zurich_transport": 45045,
        "diamonds": 44059,
        "house_sales": 44066,
        "medical_charges": 45048,
        "Mercedes_Benz_Greener_Manufacturing": 44061,
        "nyc-taxi-green-dec-2016": 44065,
        "particulate-matter-ukair-2017": 44068,
        "seattlecrime6": 45043,
        "SGEMM_GPU_kernel_performance": 44069,
        "topo_2_1": 45041,
        "visualizing_soil": 44056,
    },
}

# Who made the original data. The OpenML page of each set names its makers too.
_PUBLISHERS = {
    "abalone": "W. Nash et al. (UCI)",
    "Ailerons": "R. Camacho (L. Torgo collection)",
    "albert": "ChaLearn AutoML",
    "analcatdata_supreme": "J. Simonoff (StatLib)",
    "bank-marketing": "S. Moro et al. (UCI)",
    "Bike_Sharing_Demand": "H. Fanaee-T, J. Gama (UCI)",
    "Bioresponse": "Boehringer Ingelheim (Kaggle)",
    "Brazilian_houses": "Kaggle 'Brazilian houses to rent'",
    "california": "Pace & Barry (StatLib)",
    "compas-two-years": "ProPublica",
    "cpu_act": "Delve",
    "credit": "Kaggle 'Give Me Some Credit'",
    "default-of-credit-card-clients": "I-C. Yeh (UCI)",
    "Diabetes130US": "B. Strack et al. (UCI)",
    "diamonds": "ggplot2",
    "electricity": "M. Harries, J. Gama",
    "elevators": "R. Camacho (L. Torgo collection)",
    "eye_movements": "J. Salojärvi et al.",
    "heloc": "FICO",
    "house_16H": "US Census Bureau (Delve)",
    "house_sales": "King County (Kaggle)",
    "houses": "Pace & Barry (StatLib)",
    "MagicTelescope": "R. Bock (UCI)",
    "MiamiHousing2016": "S. Bourassa",
    "pol": "S. Weiss, N. Indurkhya (L. Torgo collection)",
    "road-safety": "UK Department for Transport",
    "sulfur": "L. Fortuna et al.",
    "visualizing_soil": "W. Cleveland (StatLib)",
    "wine_quality": "P. Cortez et al. (UCI)",
}


def _parse(task: TaskKind, path: Path) -> Dataset:
    features, targets = read_parquet_table(path)
    split = partial(benchmark_split, len(features))
    protocols: dict[str, Splitter] = {"benchmark": split, "large": partial(split, max_train=50_000)}
    return Dataset(features, targets, task, protocols)


def entries() -> list[Entry]:
    """Returns the catalogue's entries for the benchmark's tasks."""
    listed = []
    for group, data_ids in DATA_IDS.items():
        task: TaskKind = "classification" if group.startswith("clf") else "regression"
        for name, data_id in data_ids.items():
            full_name = f"tabular_benchmark/{group}/{name}"
            file = openml(f"{full_name}.parquet", data_id)
            credit = f"{_PUBLISHERS.get(name, file.url)}; prepared by L. Grinsztajn et al."
            listed.append(Entry(full_name, task, credit, partial(_parse, task), (file,)))
    return listed
