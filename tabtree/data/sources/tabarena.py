"""The 51 tasks of TabArena (Erickson et al., 2025), on its repeats of three folds."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tabtree.data.dataset import Dataset, Entry, Split, read_parquet_table
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.files.arff import read_arff
from tabtree.data.splits import given_splits
from tabtree.data.storage import Download, openml

# OpenML's ids of the data and of the task. The data's page names its makers and its licence.
_CLASSIFICATION = {
    "Amazon_employee_access": (46905, 363613),
    "anneal": (46906, 363614),
    "APSFailure": (46908, 363616),
    "bank-marketing": (46910, 363618),
    "Bank_Customer_Churn": (46911, 363619),
    "Bioresponse": (46912, 363620),
    "blood-transfusion-service-center": (46913, 363621),
    "churn": (46915, 363623),
    "coil2000_insurance_policies": (46916, 363624),
    "credit-g": (46918, 363626),
    "credit_card_clients_default": (46919, 363627),
    "customer_satisfaction_in_airline": (46920, 363628),
    "diabetes": (46921, 363629),
    "Diabetes130US": (46922, 363630),
    "E-CommereShippingData": (46924, 363632),
    "Fitness_Club": (46927, 363671),
    "GiveMeSomeCredit": (46929, 363673),
    "hazelnut-spread-contaminant-detection": (46930, 363674),
    "heloc": (46932, 363676),
    "hiva_agnostic": (46933, 363677),
    "HR_Analytics_Job_Change_of_Data_Scientists": (46935, 363679),
    "in_vehicle_coupon_recommendation": (46937, 363681),
    "Is-this-a-good-customer": (46938, 363682),
    "kddcup09_appetency": (46939, 363683),
    "Marketing_Campaign": (46940, 363684),
    "maternal_health_risk": (46941, 363685),
    "MIC": (46980, 363711),
    "NATICUSdroid": (46969, 363689),
    "online_shoppers_intention": (46947, 363691),
    "polish_companies_bankruptcy": (46950, 363694),
    "qsar-biodeg": (46952, 363696),
    "SDSS17": (46955, 363699),
    "seismic-bumps": (46956, 363700),
    "splice": (46958, 363702),
    "students_dropout_and_academic_success": (46960, 363704),
    "taiwanese_bankruptcy_prediction": (46962, 363706),
    "website_phishing": (46963, 363707),
    "jm1": (46979, 363712),
}
_REGRESSION = {
    "airfoil_self_noise": (46904, 363612),
    "Another-Dataset-on-used-Fiat-500": (46907, 363615),
    "concrete_compressive_strength": (46917, 363625),
    "diamonds": (46923, 363631),
    "Food_Delivery_Time": (46928, 363672),
    "healthcare_insurance_expenses": (46931, 363675),
    "houses": (46934, 363678),
    "miami_housing": (46942, 363686),
    "physiochemical_protein": (46949, 363693),
    "QSAR-TID-11": (46953, 363697),
    "QSAR_fish_toxicity": (46954, 363698),
    "superconductivity": (46961, 363705),
    "wine_quality": (46964, 363708),
}
_N_FOLDS = 3


class _Folds(Download):
    """OpenML's list of each split's rows, stored as each row's test fold in each repeat."""

    def write_to(self, destination: Path) -> None:
        """Downloads the list, and writes the folds as Parquet."""
        super().write_to(destination)
        rows = read_arff(destination)
        tested = rows[rows["type"] == "TEST"].drop(columns="type").astype(int)
        folds = tested.pivot(index="rowid", columns="repeat", values="fold")
        folds.add_prefix("repeat").astype(np.int8).to_parquet(destination, index=False)


def _parse(task: TaskKind, table: Path, folds: Path) -> Dataset:
    """Split 3·r + f tests on fold f of repeat r. TabArena sets no validation rows apart."""
    features, targets = read_parquet_table(table)
    repeats = pd.read_parquet(folds).to_numpy().T
    if repeats.shape[1] != len(features):
        raise ValueError(f"there are {len(features)} rows, but folds for {repeats.shape[1]}")
    splits = [
        Split(
            np.flatnonzero(test_folds != fold), np.zeros(0, int), np.flatnonzero(test_folds == fold)
        )
        for test_folds in repeats
        for fold in range(_N_FOLDS)
    ]
    return Dataset(features, targets, task, {"tabarena": given_splits(splits)})


def entries() -> list[Entry]:
    """Returns the catalogue's entries for TabArena's tasks."""
    tasks: dict[TaskKind, dict] = {"classification": _CLASSIFICATION, "regression": _REGRESSION}
    listed = []
    for task, sets in tasks.items():
        for name, (data_id, task_id) in sets.items():
            table = openml(f"tabarena/{name}.parquet", data_id)
            url = f"https://www.openml.org/api_splits/get/{task_id}/Task_{task_id}_splits.arff"
            files = table, _Folds(f"tabarena/folds/{name}.parquet", url)
            credit = f"{table.url}; prepared by N. Erickson et al."
            listed.append(Entry(f"tabarena/{name}", task, credit, partial(_parse, task), files))
    return listed
