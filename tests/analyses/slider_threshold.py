# %%
# %%node setup
import ipywidgets as widgets
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

# %%
# %%node load
X, y = make_classification(300, 6, flip_y=0.1, random_state=0)

# %%
# %%node slow
model = LogisticRegression(C=1.0).fit(X, y)
scores = model.predict_proba(X)[:, 1]

# %%
# %%node control
threshold = widgets.FloatSlider(value=0.5, min=0, max=1, description="threshold")
threshold

# %%
# %%node report
flagged = scores > threshold.value
result = int(flagged.sum()), round(float(y[flagged].mean()), 4)
print("flagged, precision:", *result)
