# Customers hold invoices, and invoices hold lines. First run retail.py, which writes the files.
tasks:
  - task: table
    name: retail
    path: retail_lines.csv
    example: CustomerID
    member: InvoiceNo
    targets: retail_customers.csv
    target: returned
    split: split
    metric: auroc
    ignore: [StockCode]  # there are more products than customers to learn from
