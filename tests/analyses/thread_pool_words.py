# %%
# %%node setup
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

# %%
# %%node shards
folder = Path("shards")
folder.mkdir(exist_ok=True)
for number in range(6):
    (folder / f"{number}.txt").write_text(" ".join(f"w{n * n % 11}" for n in range(number * 40)))


# %%
# %%node counter
def count(path):
    words = path.read_text().split()
    return Counter(slow("work", words) if path.stem == "0" else words)


# %%
# %%node slow
with ThreadPoolExecutor(3) as pool:
    futures = {pool.submit(count, path): path.stem for path in sorted(folder.glob("*.txt"))}
    counts = {futures[future]: future.result() for future in as_completed(futures)}
print(len(counts), "shards")

# %%
# %%node report
total = sum((counts[name] for name in sorted(counts)), Counter())
result = total.most_common(2)
result
