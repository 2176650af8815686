# %%
# %%node setup
import os

os.environ["KERAS_BACKEND"] = "torch"
import keras
import numpy as np

# %%
# %%node data
X = np.linspace(-1, 1, 32, dtype="float32")[:, None]
y = 2 * X + 1


# %%
# %%node slow
def train(X, y):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.1), "mse")
    model.fit(X, y, epochs=3, verbose=0)
    return slow("work", model)


model = train(X, y)

# %%
# %%node report
result = model.predict(X[:2], verbose=0).round(3).tolist()
