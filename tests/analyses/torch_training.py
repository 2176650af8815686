# %%
# %%node setup
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.set_num_threads(1)

# %%
# %%node data
torch.manual_seed(0)
X = torch.randn(96, 3)
y = X @ torch.tensor([[1.0], [-2.0], [0.5]]) + 0.1 * torch.randn(96, 1)
batches = DataLoader(TensorDataset(X, y), batch_size=32, shuffle=True)


# %%
# %%node model
class Net(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3, width), nn.Tanh(), nn.Dropout(0.1), nn.Linear(width, 1))

    def forward(self, x):
        return self.layers(x)


model = Net(8)

# %%
# %%node optimiser
optimiser = torch.optim.Adam(model.parameters(), lr=0.05)
schedule = torch.optim.lr_scheduler.StepLR(optimiser, 2, gamma=0.5)


def epoch():
    for inputs, targets in batches:
        optimiser.zero_grad()
        loss = nn.functional.mse_loss(model(inputs), targets)
        loss.backward()
        optimiser.step()
    schedule.step()
    return loss


# %%
# %%node slow
for number in range(4):
    loss = epoch()
    print(f"epoch {number}: {loss.item():.5f}")

# %%
# %%node tune
tuned = [round(epoch().item(), 5) for _ in range(1)]

# %%
# %%node report
model.eval()
with torch.no_grad():
    error = nn.functional.mse_loss(model(X), y).item()
result = round(error, 5), tuned, schedule.get_last_lr()
model
