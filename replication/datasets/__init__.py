"""Finding, downloading, reading and preprocessing data."""
