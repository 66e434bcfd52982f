//go:build linux || darwin

package main

import (
	"bufio"
	"context"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// abc starts the line of a file that holds "abc".
const abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  "

// TestMain lets the test binary stand in for the command.
func TestMain(m *testing.M) {
	if os.Getenv("CHECKSUM_TEST_MAIN") == "" {
		syscall.Umask(0o022)
		os.Exit(m.Run())
	}
	if os.Geteuid() == 0 { // root could read the unreadable files
		if err := syscall.Setuid(65534); err != nil {
			log.Fatal(err)
		}
	}
	main()
}

func command(t *testing.T, args ...string) (cmd *exec.Cmd, stderr *strings.Builder) {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd, stderr = exec.CommandContext(ctx, self, args...), new(strings.Builder)
	cmd.Env = append(os.Environ(), "CHECKSUM_TEST_MAIN=1", "GOMAXPROCS=2", "GORACE=atexit_sleep_ms=0")
	cmd.Stderr = stderr
	return cmd, stderr
}

// checksum runs the command, and returns its sorted lines.
func checksum(t *testing.T, args ...string) (stdout, stderr []string, status int) {
	t.Helper()
	cmd, errs := command(t, args...)
	out, _ := cmd.Output()
	return sortedLines(string(out)), sortedLines(errs.String()), cmd.ProcessState.ExitCode()
}

func sortedLines(text string) []string {
	return slices.Sorted(strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' }))
}

func TestPathsAreThoseOfFind(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "here/dir/.hidden", "abc")
	write(t, "x/file", "abc")
	t.Chdir("here")
	require.NoError(t, os.Mkdir("empty", 0o755))
	require.NoError(t, os.Symlink("dir", "link"))
	require.NoError(t, os.Symlink(".hidden", "dir/alias"))
	require.NoError(t, os.Symlink("nowhere", "dir/dangling"))
	require.NoError(t, syscall.Mkfifo("dir/fifo", 0o644))

	for args, path := range map[string]string{
		"":            "./dir/.hidden",
		".":           "./dir/.hidden",
		"dir":         "dir/.hidden",
		"dir/":        "dir/.hidden",
		"dir//":       "dir//.hidden",
		"dir/.":       "dir/./.hidden",
		"../x":        "../x/file",
		"dir/.hidden": "dir/.hidden",
		"link/":       "link/.hidden",
		"link":        "",
		"dir/alias":   "",
		"dir/fifo":    "",
		"empty":       "",
	} {
		var want []string
		if path != "" {
			want = []string{abc + path}
		}
		stdout, stderr, status := checksum(t, strings.Fields(args)...)
		assert.Equal(t, want, stdout, args)
		assert.Empty(t, stderr, args)
		assert.Zero(t, status, args)
	}
}

func TestOddNamesAreEscaped(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{`a\b`, "c\nd", "e\rf", "g \t%s*é"} {
		write(t, name, "abc")
	}
	stdout, _, _ := checksum(t)
	assert.Equal(t, []string{
		`\` + abc + `./a\\b`,
		`\` + abc + `./c\nd`,
		`\` + abc + `./e\rf`,
		abc + "./g \t%s*é",
	}, stdout)
}

func TestUnreadableFilesAreNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "open", "abc")
	require.NoError(t, os.WriteFile("locked\nfile", []byte("abc"), 0))
	require.NoError(t, os.Mkdir("locked folder", 0))

	stdout, stderr, status := checksum(t)
	assert.Equal(t, []string{abc + "./open"}, stdout)
	assert.Equal(t, []string{
		`checksum: "./locked folder": permission denied`,
		`checksum: "./locked\nfile": permission denied`,
	}, stderr)
	assert.Equal(t, exitFailed, status)
}

func TestWrongArguments(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		args    []string
		message string
		status  int
	}{
		{[]string{"missing"}, `checksum: "missing": no such file or directory`, exitFailed},
		{[]string{""}, `checksum: "": no such file or directory`, exitFailed},
		{[]string{".", "."}, "checksum: too many arguments: got 2, want at most one", exitUsage},
		{[]string{"-x"}, "usage: checksum [DIR]", exitUsage},
	} {
		stdout, stderr, status := checksum(t, c.args...)
		assert.Empty(t, stdout, c.args)
		assert.Contains(t, stderr, c.message)
		assert.Equal(t, c.status, status, c.args)
	}
}

// smallAndHuge fills a new current folder. The huge file takes no space, but
// minutes to read.
func smallAndHuge(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	write(t, "small", "abc")
	write(t, "huge", "")
	require.NoError(t, os.Truncate("huge", 1<<39))
}

func TestFailedWriteStopsTheRun(t *testing.T) {
	smallAndHuge(t)
	readOnly, err := os.Open("small")
	require.NoError(t, err)

	cmd, stderr := command(t)
	cmd.Stdout = readOnly
	assert.EqualError(t, cmd.Run(), "exit status 1")
	assert.Equal(t, `checksum: "/dev/stdout": bad file descriptor`+"\n", stderr.String())
	require.NoError(t, readOnly.Close())
}

func TestInterruptWithinAHugeFile(t *testing.T) {
	smallAndHuge(t)
	cmd, stderr := command(t)
	pipe, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	stdout := bufio.NewReader(pipe)
	first, err := stdout.ReadString('\n')
	require.NoError(t, err)

	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	rest, err := io.ReadAll(stdout)
	require.NoError(t, err)
	assert.EqualError(t, cmd.Wait(), "exit status 130")
	assert.Equal(t, abc+"./small\n", first+string(rest))
	assert.Equal(t, "checksum: interrupted\n", stderr.String())
}
