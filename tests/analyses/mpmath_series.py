# %%
# %%node setup
import mpmath

# %%
# %%node precision
mpmath.mp.dps = 30

# %%
# %%node terms
terms = mpmath.matrix([mpmath.mpf(1) / n**2 for n in range(1, 40)])

# %%
# %%node slow
total = slow("work", mpmath.fsum(terms))

# %%
# %%node report
result = str(total), str(mpmath.sqrt(6 * total))
print(result)
