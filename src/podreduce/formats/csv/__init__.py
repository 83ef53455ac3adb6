"""Reading CSV and TSV."""
