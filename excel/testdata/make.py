"""Writes the workbooks of this folder with openpyxl."""
from datetime import date, datetime, time, timedelta

from openpyxl import Workbook
from openpyxl.utils.datetime import CALENDAR_MAC_1904

book = Workbook()
book.active.title = "Notes"
sheet = book.create_sheet("Sales")
for row in [["Sales of January"], [], ["SKU", "Day", "Amount"], ["007", date(2024, 1, 31), 19.99], [],
            [1234, date(2024, 2, 29), 5], ["x", date(2024, 3, 1), "#N/A"], ["Total", None, "=SUM(C4:C7)"]]:
    sheet.append(row)
sheet["C4"].number_format = '#,##0 "days"'
book.save("sales.xlsx")

for name in ["1900", "1904"]:
    book = Workbook()
    if name == "1904":
        book.epoch = CALENDAR_MAC_1904
    book.active.append(["At", "Clock", "Took", "Share", "Paid", "Gap", "Note"])
    book.active.append([datetime(2024, 1, 31, 9, 30, 1), time(9, 30), timedelta(hours=36), 0.256, True, None, "a & é"])
    book.active["D2"].number_format = "0%"
    book.save(name + ".xlsx")
