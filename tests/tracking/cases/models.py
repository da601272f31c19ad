import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, MinMaxScaler, OneHotEncoder

loans = pd.read_csv("loans.csv")
members = pd.read_csv("members.csv")

a = pd.DataFrame({"code": LabelEncoder().fit_transform(loans["desk"])})
a[["fee", "days"]] = SimpleImputer().fit_transform(loans[["fee", "days"]])
a["scaled"] = MinMaxScaler().fit(members[["age", "fee"]].values).transform(loans[["days", "book"]].values)[:, 1]
a["axis"] = PCA(1).fit_transform(loans[["days", "book"]]).ravel()
line = LinearRegression().fit(members[["age"]].to_numpy(), members["fee"])
a["guess"] = line.predict(loans["days"].values.reshape(-1, 1)).round(2)
a.to_csv("out_a.csv", index=False)
# out_a: code=loans.desk fee=loans.fee days=loans.days scaled=loans.book,members.fee axis=loans.days,loans.book
# out_a: guess=loans.days,members.age,members.fee

encoder = OneHotEncoder(sparse_output=False, drop="first").set_output(transform="pandas")
encoder.fit_transform(loans[["desk", "book"]]).iloc[:, [0, -1]].set_axis(["x", "y"], axis=1).to_csv(
    "out_b.csv", index=False
)
# out_b: x=loans.desk y=loans.book

train, test, known, wanted = train_test_split(loans, loans["days"], random_state=1)
columns = ColumnTransformer([("n", SimpleImputer(), ["fee"]), ("c", OneHotEncoder(handle_unknown="ignore"), ["desk"])])
search = GridSearchCV(make_pipeline(columns, Ridge()), {"ridge__alpha": [1, 2]}, cv=2).fit(train, known)
guesses = search.predict(test)
c = pd.DataFrame({"loan": test["loan"], "guess": guesses, "error": mean_absolute_error(wanted, guesses)})
c.to_csv("out_c.csv", index=False)
# out_c: loan=loans.loan guess=loans.fee,loans.desk,loans.days error=loans.fee,loans.desk,loans.days

pd.DataFrame({"slope": line.coef_}).to_csv("out_d.csv", index=False)
# out_d: slope=members.age,members.fee
