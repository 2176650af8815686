# A training loop in PyTorch: a seeded model, a loader that shuffles, epochs of quick batches, and a look at the result.
data: |
  import numpy as np
  rng, n = np.random.default_rng(0), 24_000
  labels = rng.integers(0, 10, n)
  shapes = rng.normal(size=(10, 196))
  np.savez("digits.npz", images=(shapes[labels] + 5 * rng.normal(size=(n, 196))).astype("f4"), labels=labels)
imports: |
  import matplotlib.pyplot as plt
  import numpy as np
  import torch
  import torch._dynamo
  from torch import nn
  from torch.utils.data import DataLoader, TensorDataset
cells:
  settings: |
    class Settings:
        epochs = 6
        rate = 1e-3
        width = 128
        colour = "C0"
  data: |
    with np.load("digits.npz") as stored:
        images, labels = torch.from_numpy(stored["images"]), torch.from_numpy(stored["labels"])
    train = TensorDataset(images[:20_000], labels[:20_000])
    loader = DataLoader(train, batch_size=32, shuffle=True)
  helpers: |
    def accuracy(net):
        with torch.no_grad():
            return (net(images[20_000:]).argmax(1) == labels[20_000:]).float().mean().item()
  train: |
    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(196, Settings.width), nn.ReLU(), nn.Dropout(0.1), nn.Linear(Settings.width, 10))
    optimizer = torch.optim.Adam(net.parameters(), lr=Settings.rate)
    history = []
    for epoch in range(Settings.epochs):
        net.train()
        total = 0.0
        for batch, wanted in loader:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(net(batch), wanted)
            loss.backward()
            optimizer.step()
            total += loss.item()
        net.eval()
        history.append((total / len(loader), accuracy(net)))
        print(f"epoch {epoch}: loss {history[-1][0]:.3f}")
  curve: |
    plt.plot([loss for loss, _ in history], color=Settings.colour)
    plt.title("Loss")
    plt.show()
  export: |
    torch.save(net.state_dict(), "net.pt")
    best = max(score for _, score in history)
check: (history, best, float(net[0].weight.detach().sum()))
steps:
  - name: first run
  - {name: what each epoch prints, share: 0.08, replace: {train: ['{history[-1][0]:.3f}', '{history[-1][0]:.4f}']}}
  - {name: a line below the loop, share: 0.08, replace: {train: [':.4f}")', ":.4f}\")\nprint('done')"]}}
  - {name: a setting of the plot, share: 0.08, replace: {settings: ['"C0"', '"C1"']}}
  - {name: two more epochs, share: 0.42, replace: {settings: [epochs = 6, epochs = 8]}}
  - {name: another measure, share: 0.1, replace: {helpers: [.mean().item(), .mean().item() * 100]}}
  - {name: fewer epochs, share: 0.08, replace: {settings: [epochs = 8, epochs = 5]}}
  - {name: restart, share: 0.03, restart: true}
  - {name: the folder is renamed, share: 0.08, move: true}
