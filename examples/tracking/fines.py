"""An ordinary pandas script, with one step that is not followed."""

from pathlib import Path

import pandas as pd

loans = pd.read_csv(Path(__file__).with_name("loans.csv"))
late = loans[loans["days"] > 14].assign(fine=lambda d: (d["days"] - 14) * d["rate"])
late["initials"] = ["".join(word[0] for word in name.split()) for name in late["reader"]]
late["weeks"] = pd.eval("late.days / 7")
late[["initials", "fine", "weeks"]].to_csv("fines.csv", index=False)
