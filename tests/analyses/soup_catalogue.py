# %%
# %%node setup
from bs4 import BeautifulSoup

# %%
# %%node page
items = "".join(f'<li class="{"ad" if n % 4 == 0 else "book"}">{n}</li>' for n in range(20))
soup = BeautifulSoup(f"<ul>{items}</ul>", "html.parser")

# %%
# %%node find
unwanted = soup.find_all(class_="ad")

# %%
# %%node clean
for tag in unwanted[:3]:
    tag.decompose()
numbers = [int(tag.text) for tag in soup.find_all("li")]

# %%
# %%node slow
total = slow("work", sum(numbers))

# %%
# %%node report
soup.li.string = "first"
result = total, soup.get_text(" ")
