# %%
# %%node setup
from numba import njit


# %%
# %%node model
@njit
def orbit(start, steps):
    for _ in range(steps):
        start = RATE * start * (1 - start)
    return start


# %%
# %%node rate
RATE = 2.5

# %%
# %%node slow
end = slow("work", orbit(0.2, 1000))

# %%
# %%node report
result = round(end, 6), round(orbit(0.3, 7), 6)
