# %%
# %%node setup
import numpy as np
from catboost import CatBoostClassifier

# %%
# %%node data
X = np.random.default_rng(1).normal(size=(200, 3))
y = (X[:, 0] + 0.5 * X[:, 1] > 0).astype(int)

# %%
# %%node slow
model = slow("work", CatBoostClassifier(4, depth=2, thread_count=1, verbose=0, allow_writing_files=False).fit(X, y))

# %%
# %%node score
print((model.predict(X) == y).mean())

# %%
# %%node report
result = model.predict_proba(X[:3])[:, 1].round(4).tolist()
