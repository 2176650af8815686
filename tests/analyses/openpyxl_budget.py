# %%
# %%node setup
import openpyxl
from openpyxl.styles import Font

# %%
# %%node book
book = openpyxl.Workbook()
sheet = book.active

# %%
# %%node fill
for month in range(1, 13):
    sheet.append([month, month * 110])
sheet.column_dimensions["B"].width = 14
costs = [cell.value for cell in sheet["B"]]

# %%
# %%node slow
forecast = slow("work", sum(costs) / len(costs))

# %%
# %%node report
sheet.append(["mean", forecast])
sheet["A13"].font = Font(bold=True)
sheet.column_dimensions["C"].width = 9
book.save("budget.xlsx")
saved = openpyxl.load_workbook("budget.xlsx").active
result = saved.max_row, saved["B13"].value, saved.column_dimensions["C"].width, sorted(sheet.column_dimensions)
