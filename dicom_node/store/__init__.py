"""The record of every study: tables in a database, and files in the data folder."""
