"""CSV files, and what Excel, LibreOffice and Google Sheets do to them."""
