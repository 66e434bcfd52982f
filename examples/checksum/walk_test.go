package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// write makes a file, and the folders above it.
func write(t *testing.T, path, content string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
}

// walkAlone returns the names of the files in the order that one worker takes them.
func walkAlone(t *testing.T, root string) (names []string) {
	t.Helper()
	var stdout, stderr strings.Builder
	require.NoError(t, walk(t.Context(), root, 1, newConsole(&stdout, &stderr, false, false)))
	require.Empty(t, stderr.String())
	for line := range strings.Lines(stdout.String()) {
		names = append(names, filepath.Base(strings.TrimSpace(line)))
	}
	return names
}

func TestLargestFileFirst(t *testing.T) {
	root := t.TempDir()
	for path, size := range map[string]int{"a": 20, "b": 40, "x/c": 10, "x/y/d": 50, "z/e": 30} {
		write(t, filepath.Join(root, path), strings.Repeat(".", size))
	}
	require.Equal(t, []string{"d", "b", "e", "a", "c"}, walkAlone(t, root))
}

func TestTreeLargerThanTheQueue(t *testing.T) {
	root := t.TempDir()
	var want []string
	for i := range 300 {
		want = append(want, fmt.Sprintf("%03d", i))
		write(t, filepath.Join(root, fmt.Sprint(i%100), want[i]), "")
	}
	require.Equal(t, want, slices.Sorted(slices.Values(walkAlone(t, root))))
}
