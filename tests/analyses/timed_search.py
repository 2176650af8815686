# %%
# %%node setup
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

# %%
# %%node split
X, y = load_wine(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=0)

# %%
# %%node plan
pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier())
search = GridSearchCV(pipeline, {"kneighborsclassifier__n_neighbors": [1, 5, 15]}, cv=3)

# %%
# %%node slow
# %%time
search.fit(X_train, y_train)
best = search.best_params_
best

# %%
# %%node report
result = best, round(search.score(X_test, y_test), 4), search.cv_results_["mean_test_score"].round(4).tolist()
print(*result)
