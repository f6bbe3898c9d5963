"""Predict the step after a change, by replaying who waits for whom.

With no change, it shows how well the replay reproduces the step.
Example: rankhouse whatif llama-0412 --ranks 5 --speedup 1.3
"""

import argparse
import json
from dataclasses import asdict

from rankhouse.cli.options import Status
from rankhouse.cli.output import counted, say
from rankhouse.cli.reading import reading
from rankhouse.formatting import duration, percent, plain
from rankhouse.prediction.change import Change, Prediction, parse_names, parse_ranks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB[@RUN]", help="the run; JOB alone means its latest")
    parser.add_argument("--ranks", metavar="LIST", help="change only these ranks, such as 1,4-7")
    parser.add_argument(
        "--op-type",
        action="append",
        metavar="TYPE",
        help="change only the kernels or ops of this type; may be repeated",
    )
    parser.add_argument(
        "--module",
        action="append",
        metavar="MODULE",
        help="change only the kernels in this module, such as Linear_3 or Linear; may be repeated",
    )
    parser.add_argument(
        "--role",
        action="append",
        metavar="ROLE",
        help="change only the ops of groups with this role, such as dp; may be repeated",
    )
    parser.add_argument(
        "--speedup",
        type=float,
        metavar="X",
        help="divide the work of what is selected by X; without --op-type or --role, of kernels",
    )
    parser.add_argument(
        "--even",
        action="store_true",
        help="give kernels of one name and shapes their mean time, and like ops their median",
    )
    parser.add_argument(
        "--no-host-delay", action="store_true", help="start each kernel and op as soon as it can"
    )
    parser.add_argument("--format", choices=("text", "json"), default="text", help="json has ns")


def run(options: argparse.Namespace) -> Status:
    change = Change(
        parse_ranks(options.ranks),
        parse_names(options.op_type, "op type"),
        parse_names(options.module, "module"),
        parse_names(options.role, "role"),
        options.speedup,
        options.even,
        options.no_host_delay,
    )
    from rankhouse.prediction.predict import predict

    with reading(options.warehouse) as db:
        prediction = predict(db, options.job, change)
    if options.format == "json":
        print(json.dumps(asdict(prediction), indent=2))
    else:
        _show(prediction)
    for note in prediction.notes:
        say(f"note: {note}")
    return Status.DONE


def _show(prediction: Prediction) -> None:
    saving_ns = prediction.saving_ns
    steps = counted(prediction.steps, "step")
    print(plain(f"{prediction.job}@{prediction.run}, the mean of {steps}:"))
    for name, ns in (
        ("observed", prediction.observed_ns),
        ("replayed", prediction.replayed_ns),
        ("predicted", prediction.predicted_ns),
    ):
        print(f"  {name:<10}{duration(ns):>12}")
    share = percent(abs(saving_ns) / max(1, prediction.replayed_ns))
    print(f"  {'loss' if saving_ns < 0 else 'saving':<10}{duration(abs(saving_ns)):>12}  {share}")
