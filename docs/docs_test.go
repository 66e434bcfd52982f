// Package docs_test checks the repository's Markdown pages against its files.
package docs_test

import (
	"fmt"
	"go/build"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// ownModules are the folders that a zip of the root module leaves out.
var ownModules = []string{"bench", "contrib", "examples/linkcheck", "examples/overload", "property_test/peers"}

var (
	fence    = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```$")
	codeSpan = regexp.MustCompile("`[^`]*`")
	link     = regexp.MustCompile(`(?m)(?:\]\(|^\[[^\]^]+\]: +|\b(?:src|href)=")([^\s")]+)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notSlug  = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestPages(t *testing.T) {
	r := newRepository(t, os.DirFS(".."))
	require.Contains(t, r.pages(), "docs/choosing.md")
	for _, problem := range r.check() {
		t.Error(problem)
	}
}

func TestTheCheckFindsFaults(t *testing.T) {
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"a.go":                "package a\nfunc f() {\n\tone()\n\ttwo()\n\tthree()\n}\n",
		"ignored.go":          "//go:build ignore\n\npackage a\nvar ignored int\n",
		"testdata/a.go":       "package a\nvar data int\n",
		"README.md":           "# A `title`, here\n[a](a.go) [b](docs) [c](https://go.dev) `f[T](x)` [d](bench/a.go)\n",
		"docs/good.md":        "[a](../README.md#a-title-here)\n  ```go\n  one()\n  two()\n  ```\n```sh\n[a](b)\n```\n",
		"docs/code.md":        "```go\none()\nthree()\n```\n```go\nne()\n```\n```go\nvar ignored int\n```\n```go\nvar data int\n```\n",
		"contrib/x/README.md": "![a](a.png) [b](#nowhere)\n\n[c]: ../y\n",
		"bench/a.go":          "package a\n",
	} {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	for _, module := range ownModules[2:] { // the first two have files above
		files[module+"/go.mod"] = &fstest.MapFile{}
	}
	assert.Equal(t, []string{
		`docs/code.md: no compiled file has the block that starts "one()"`,
		`docs/code.md: no compiled file has the block that starts "ne()"`,
		`docs/code.md: no compiled file has the block that starts "var ignored int"`,
		`docs/code.md: no compiled file has the block that starts "var data int"`,
		`contrib/x/README.md: broken link "a.png"`,
		`contrib/x/README.md: broken link "#nowhere"`,
		`contrib/x/README.md: broken link "../y"`,
	}, newRepository(t, files).check())

	delete(files, "contrib/x/README.md")
	delete(files, "bench/a.go")
	files["docs/lost.md"] = &fstest.MapFile{Data: []byte("[a](../contrib/x) [b](../benchmarks)")}
	assert.Equal(t, []string{`docs/lost.md: broken link "../benchmarks"`}, newRepository(t, files).check())
}

type repository struct {
	t      *testing.T
	files  fs.FS
	absent []string // of ownModules
}

func newRepository(t *testing.T, files fs.FS) repository {
	r := repository{t: t, files: files}
	r.absent = slices.DeleteFunc(slices.Clone(ownModules), r.has)
	return r
}

// check returns the Go blocks that are in no compiled file, and the broken links.
func (r repository) check() (problems []string) {
	sources := r.sources()
	for _, page := range r.pages() {
		text := r.read(page)
		for _, block := range fence.FindAllStringSubmatch(text, -1) {
			language, code := block[1], block[2]
			if language != "go" || slices.ContainsFunc(sources, func(s string) bool { return strings.Contains(s, "\n"+code) }) {
				continue
			}
			first, _, _ := strings.Cut(code, "\n")
			if len(r.absent) > 0 {
				r.t.Logf("%s: the block that starts %q may be from one of %v", page, first, r.absent)
				continue
			}
			problems = append(problems, fmt.Sprintf("%s: no compiled file has the block that starts %q", page, first))
		}
		prose := codeSpan.ReplaceAllString(fence.ReplaceAllString(text, ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			if !r.resolves(page, match[1]) {
				problems = append(problems, fmt.Sprintf("%s: broken link %q", page, match[1]))
			}
		}
	}
	return problems
}

func (r repository) pages() (pages []string) {
	for _, pattern := range []string{"*.md", "docs/*.md", "contrib/*/README.md"} {
		matches, err := fs.Glob(r.files, pattern)
		require.NoError(r.t, err)
		pages = append(pages, matches...)
	}
	return pages
}

// sources returns the text of each Go file that testing all modules compiles.
func (r repository) sources() (sources []string) {
	builder := build.Default
	builder.JoinPath = path.Join
	builder.OpenFile = func(name string) (io.ReadCloser, error) { return r.files.Open(name) }
	require.NoError(r.t, fs.WalkDir(r.files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch base := path.Base(name); {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (base == "testdata" || base[0] == '.' || base[0] == '_'):
			return fs.SkipDir
		case path.Ext(name) == ".go":
			compiled, err := builder.MatchFile(path.Dir(name), base)
			if compiled {
				sources = append(sources, r.read(name))
			}
			return err
		}
		return nil
	}))
	return sources
}

// resolves reports whether a link on page leads to a file, and to a heading if it
// names one. It lets pass what cannot be checked: other sites and absent modules.
func (r repository) resolves(page, link string) bool {
	u, err := url.Parse(link)
	if err != nil || u.IsAbs() {
		return err == nil
	}
	target := page
	if u.Path != "" {
		target = path.Join(path.Dir(page), u.Path)
	}
	switch {
	case !r.has(target):
		return slices.ContainsFunc(r.absent, func(dir string) bool { return strings.HasPrefix(target+"/", dir+"/") })
	case u.Fragment == "" || path.Ext(target) != ".md":
		return true
	}
	headings := heading.FindAllStringSubmatch(fence.ReplaceAllString(r.read(target), ""), -1)
	return slices.ContainsFunc(headings, func(h []string) bool {
		return u.Fragment == strings.ReplaceAll(notSlug.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-")
	})
}

func (r repository) has(name string) bool {
	_, err := fs.Stat(r.files, name)
	return err == nil
}

// read returns a file's text without indentation, and with a newline on both
// sides of each line.
func (r repository) read(name string) string {
	data, err := fs.ReadFile(r.files, name)
	require.NoError(r.t, err)
	lines := []string{""}
	for line := range strings.Lines(string(data)) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return strings.Join(lines, "\n") + "\n"
}
