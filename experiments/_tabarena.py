"""TabArena (Erickson et al., 2025): its data sets, its published errors, and its Elo rating."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, log_expit

SETS = {
    "binary": [
        "Amazon_employee_access",
        "APSFailure",
        "bank-marketing",
        "Bank_Customer_Churn",
        "Bioresponse",
        "blood-transfusion-service-center",
        "churn",
        "coil2000_insurance_policies",
        "credit-g",
        "credit_card_clients_default",
        "customer_satisfaction_in_airline",
        "diabetes",
        "Diabetes130US",
        "E-CommereShippingData",
        "Fitness_Club",
        "GiveMeSomeCredit",
        "hazelnut-spread-contaminant-detection",
        "heloc",
        "HR_Analytics_Job_Change_of_Data_Scientists",
        "in_vehicle_coupon_recommendation",
        "Is-this-a-good-customer",
        "jm1",
        "kddcup09_appetency",
        "Marketing_Campaign",
        "NATICUSdroid",
        "online_shoppers_intention",
        "polish_companies_bankruptcy",
        "qsar-biodeg",
        "seismic-bumps",
        "taiwanese_bankruptcy_prediction",
    ],
    "multiclass": [
        "anneal",
        "hiva_agnostic",
        "maternal_health_risk",
        "MIC",
        "SDSS17",
        "splice",
        "students_dropout_and_academic_success",
        "website_phishing",
    ],
    "regression": [
        "airfoil_self_noise",
        "Another-Dataset-on-used-Fiat-500",
        "concrete_compressive_strength",
        "diamonds",
        "Food_Delivery_Time",
        "healthcare_insurance_expenses",
        "houses",
        "miami_housing",
        "physiochemical_protein",
        "QSAR-TID-11",
        "QSAR_fish_toxicity",
        "superconductivity",
        "wine_quality",
    ],
}
# The sets that are repeated ten times. The others have three repeats.
SMALL = (
    "airfoil_self_noise anneal Another-Dataset-on-used-Fiat-500 "
    "blood-transfusion-service-center concrete_compressive_strength credit-g diabetes "
    "Fitness_Club hazelnut-spread-contaminant-detection healthcare_insurance_expenses "
    "Is-this-a-good-customer Marketing_Campaign maternal_health_risk MIC qsar-biodeg "
    "QSAR_fish_toxicity website_phishing "
)
# The sets of the `cpu` budget.
CPU_SETS = (
    "airfoil_self_noise Amazon_employee_access anneal bank-marketing Bank_Customer_Churn "
    "blood-transfusion-service-center credit_card_clients_default "
    "customer_satisfaction_in_airline Diabetes130US diamonds E-CommereShippingData Fitness_Club "
    "Food_Delivery_Time GiveMeSomeCredit healthcare_insurance_expenses heloc houses "
    "Is-this-a-good-customer maternal_health_risk miami_housing MIC online_shoppers_intention "
    "physiochemical_protein polish_companies_bankruptcy qsar-biodeg seismic-bumps splice "
    "wine_quality "
)
ANCHOR = "RandomForest, default"  # whose Elo is 1000


def published_errors() -> pd.DataFrame:
    """Returns TabArena-Lite's errors [sets, methods]: 1 − AUC, log loss or RMSE.

    As in TabArena, a method that was not run on a set has the default random forest's error there.
    """
    content = json.loads((Path(__file__).parent / "published/tabarena.json").read_text("utf-8"))
    errors = pd.DataFrame.from_dict(content["errors"], "index", float, content["methods"])
    return errors.where(errors.notna(), errors[ANCHOR], axis="index")


def elo_ratings(errors: pd.DataFrame) -> pd.Series:
    """Rates methods by the Bradley-Terry model of all their pairwise results.

    Method i beats method j on a set with the probability σ(sᵢ − sⱼ), and a tie is half a win. The
    Elo is 400 s / ln 10, shifted to put the default random forest at 1000.

    Args:
        errors: [sets, methods], where lower is better.
    """
    values = errors.to_numpy()
    wins = np.heaviside(values[:, None, :] - values[:, :, None], 0.5).sum(axis=0)  # [i, j]

    def negative_log_likelihood(strengths: np.ndarray) -> tuple[float, np.ndarray]:
        margins = strengths[:, None] - strengths
        upsets = wins * expit(-margins)
        return -(wins * log_expit(margins)).sum(), upsets.sum(axis=0) - upsets.sum(axis=1)

    fit = minimize(negative_log_likelihood, np.zeros(len(wins)), jac=True, method="BFGS")
    ratings = pd.Series(400 / np.log(10) * fit.x, errors.columns)
    return ratings - ratings[ANCHOR] + 1000
