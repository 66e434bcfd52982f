package main

import (
	"encoding/json"
	"errors"
	"os"
)

// A journal is a file of orders, one JSON object to a line. Each line is a single
// write, so a journal is safe for concurrent use.
type journal struct{ file *os.File }

func openJournal(path string) (journal, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return journal{file}, err
}

func (j journal) add(o order) error { return json.NewEncoder(j.file).Encode(o) }

func (j journal) close() error { return errors.Join(j.file.Sync(), j.file.Close()) }
