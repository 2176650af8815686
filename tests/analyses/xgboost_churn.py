# %%
# %%node setup
import numpy as np
from xgboost import XGBClassifier

# %%
# %%node data
X = np.random.default_rng(1).normal(size=(200, 3))
y = (X[:, 0] + 0.5 * X[:, 1] > 0).astype(int)

# %%
# %%node slow
model = slow("work", XGBClassifier(n_estimators=4, max_depth=2, n_jobs=1).fit(X, y))

# %%
# %%node score
print((model.predict(X) == y).mean())

# %%
# %%node report
result = model.predict_proba(X[:3])[:, 1].round(4).tolist()
