# %%
# %%node setup
import numpy as np
from lightgbm import LGBMClassifier

# %%
# %%node data
X = np.random.default_rng(1).normal(size=(200, 3))
y = (X[:, 0] + 0.5 * X[:, 1] > 0).astype(int)

# %%
# %%node slow
model = slow("work", LGBMClassifier(n_estimators=4, max_depth=2, n_jobs=1, verbose=-1).fit(X, y))

# %%
# %%node score
print((model.predict(X) == y).mean())

# %%
# %%node report
result = model.predict_proba(X[:3])[:, 1].round(4).tolist()
