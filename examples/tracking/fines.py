"""An ordinary pandas script, with one step in plain Python."""

from pathlib import Path

import pandas as pd

loans = pd.read_csv(Path(__file__).with_name("loans.csv"))
late = loans[loans["days"] > 14].assign(fine=lambda d: (d["days"] - 14) * d["rate"])
late["initials"] = ["".join(word[0] for word in name.split()) for name in late["reader"]]
late[["initials", "fine"]].to_csv("fines.csv", index=False)
