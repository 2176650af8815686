# %%
# %%node setup
import optuna

optuna.logging.set_verbosity(optuna.logging.ERROR)

# %%
# %%node target
centre = 2


def objective(trial):
    return (trial.suggest_float("x", -5, 5) - centre) ** 2


# %%
# %%node study
study = optuna.create_study(study_name="search", sampler=optuna.samplers.RandomSampler(seed=0))

# %%
# %%node slow
slow("work", study.optimize(objective, n_trials=12))

# %%
# %%node report
result = round(study.best_params["x"], 3), len(study.trials), optuna.logging.get_verbosity()
