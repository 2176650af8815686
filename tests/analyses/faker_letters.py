# %%
# %%node setup
import jinja2
from faker import Faker

# %%
# %%node people
Faker.seed(3)
people = [Faker().first_name() for _ in range(5)]

# %%
# %%node templates
pages = jinja2.Environment()
pages.filters["shout"] = lambda text: text.upper() + mark
mark = "!"

# %%
# %%node slow
longest = slow("work", max(people, key=len))

# %%
# %%node report
result = pages.from_string("Dear {{ name | shout }}").render(name=longest), people
