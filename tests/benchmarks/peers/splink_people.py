"""Splink's pairs in a CSV file of people, trained without labels on that file. Runs in an environment of its own.

Prints `id,id,probability` for each pair. The blocking rules are given as a JSON list of lists of columns.
"""

import json
import sys

import pandas as pd
import splink.comparison_library as compare
from splink import DuckDBAPI, Linker, SettingsCreator, block_on


def main() -> None:
    people = pd.read_csv(sys.argv[1], dtype=str, keep_default_na=False, na_values=[""]).dropna(axis=1, how="all")
    keys = [key for key in json.loads(sys.argv[2]) if set(key) <= set(people.columns)]
    typed = [name for name in ("date_of_birth", "soc_sec_id", "postcode") if name in people.columns]
    comparisons = [
        compare.ForenameSurnameComparison("given_name", "surname"),
        *(compare.DamerauLevenshteinAtThresholds(name, [1, 2]) for name in typed),
        *(compare.DamerauLevenshteinAtThresholds(name, [1, 2]) for name in ("address_1", "address_2", "suburb")),
        *(compare.ExactMatch(name).configure(term_frequency_adjustments=True) for name in ("street_number", "state")),
    ]
    settings = SettingsCreator(
        link_type="dedupe_only",
        unique_id_column_name="rec_id",
        blocking_rules_to_generate_predictions=[block_on(*key) for key in keys],
        comparisons=comparisons,
    )
    linker = Linker(DuckDBAPI().register(people), settings, log_level="ERROR")
    sure = [block_on("given_name", "surname", "date_of_birth"), block_on("date_of_birth", "postcode")]
    linker.training.estimate_probability_two_random_records_match(sure, recall=0.8)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=1)
    for column in ("date_of_birth", "postcode"):
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(column))
    pairs = linker.inference.predict(threshold_match_probability=0.001).as_duckdbpyrelation()
    for row in pairs.select("rec_id_l, rec_id_r, match_probability").fetchall():
        print(*row, sep=",")


if __name__ == "__main__":
    main()
