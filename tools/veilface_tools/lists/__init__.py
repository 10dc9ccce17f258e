"""Reading lists of people as spreadsheets and HR systems write them, for an import or a sync."""
