# %%
# %%node setup
import random

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer

# %%
# %%node corpus
random.seed(2)
themes = [["rain", "wind", "cloud", "storm"], ["goal", "match", "team", "coach"], ["bank", "loan", "rate"]]
texts = [" ".join(random.choices([*random.choice(themes), "the", "and"], k=12)) for _ in range(150)]


# %%
# %%node count
def words(text):
    return [word for word in text.split() if word not in STOP]


STOP = {"the"}
vectorizer = CountVectorizer(analyzer=words)
counts = sp.csr_array(vectorizer.fit_transform(texts), dtype=float)
stored = counts.data

# %%
# %%node weigh
np.log1p(stored, out=stored)
counts

# %%
# %%node slow
svd = TruncatedSVD(3, random_state=0).fit(counts)
print(svd.explained_variance_ratio_.round(4))

# %%
# %%node report
query = svd.transform(vectorizer.transform(["the storm and the rain"]))
result = query.round(6).tolist(), round(float(counts.sum()), 6), stored is counts.data
vectorizer.get_feature_names_out()[svd.components_.argmax(axis=1)]
