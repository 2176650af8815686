# %%
# %%node setup
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

# %%
# %%node load
np.random.seed(11)
staff = pd.DataFrame({"years": np.random.uniform(0, 30, 200), "team": np.random.choice(list("abc"), 200)})
staff["wage"] = np.exp(3 + 0.1 * np.sqrt(staff.years) + np.random.normal(0, 0.1, 200))


# %%
# %%node features
def tenure(years):
    return years**0.5


# %%
# %%node slow
draws = [staff.sample(frac=1, replace=True) for _ in range(10)]
slopes = [smf.ols("np.log(wage) ~ tenure(years)", draw).fit().params.iloc[1] for draw in draws]

# %%
# %%node fit
fit = smf.ols("np.log(wage) ~ tenure(years) + C(team)", staff).fit()
print(fit.summary().tables[1])

# %%
# %%node trend
series = staff.sort_values("years").wage.to_numpy()
trend = sm.tsa.AutoReg(series, lags=2).fit()

# %%
# %%node report
hired = pd.DataFrame({"years": [1, 10], "team": ["a", "c"]})
predicted = fit.predict(hired).round(6).tolist()
result = predicted, round(float(np.std(slopes)), 8), trend.forecast(2).round(6).tolist(), np.random.rand()
sm.stats.anova_lm(fit).round(4)
