package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
)

const maxPageBytes = 32 << 20

// A page is where a URL leads on to.
type page struct {
	redirect string
	links    []string
}

// A temporaryError is a failure that may pass.
type temporaryError struct {
	error
	wait time.Duration // from Retry-After
}

// fetch makes one request. It looks for links only if read is true.
func fetch(ctx context.Context, transport http.RoundTripper, target *url.URL, read bool) (page, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return page{}, err
	}
	request.Header.Set("User-Agent", "linkcheck")
	response, err := transport.RoundTrip(request) // unlike a Client, it follows no redirect
	if err != nil {
		return page{}, &temporaryError{error: err}
	}
	defer func() { _ = response.Body.Close() }()

	code, location, contentType := response.StatusCode, response.Header.Get("Location"), response.Header.Get("Content-Type")
	status := fmt.Errorf("%d %s", code, http.StatusText(code))
	mediaType, _, _ := mime.ParseMediaType(contentType)
	switch {
	case code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout:
		return page{}, &temporaryError{status, retryAfter(response.Header.Get("Retry-After"))}
	case code >= 400:
		return page{}, status
	case code >= 300 && location != "":
		redirect, _ := resolve(target, location)
		return page{redirect: redirect}, nil
	case !read || mediaType != "text/html" && mediaType != "application/xhtml+xml":
		return page{}, nil
	}

	body, err := io.ReadAll(io.LimitReader(response.Body, maxPageBytes+1))
	if err != nil {
		return page{}, &temporaryError{error: err}
	}
	if len(body) > maxPageBytes {
		return page{}, fmt.Errorf("the page is over %d MiB", maxPageBytes>>20)
	}
	encoding, _, _ := charset.DetermineEncoding(body, contentType)
	document, err := html.ParseWithOptions(encoding.NewDecoder().Reader(bytes.NewReader(body)), html.ParseOptionEnableScripting(false))
	if err != nil {
		return page{}, err
	}
	return page{links: links(document, target)}, nil
}

// retryAfter reads either form of the header. It returns 0 for anything else.
func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseUint(header, 10, 32) // the largest value, if out of range
	return time.Duration(seconds) * time.Second
}

var linkAttribute = map[string]string{
	"a": "href", "area": "href", "link": "href", "base": "href",
	"img": "src", "script": "src", "iframe": "src", "source": "src", "audio": "src", "video": "src",
}

func links(document *html.Node, base *url.URL) (found []string) {
	for node := range document.Descendants() {
		for _, attribute := range node.Attr {
			if attribute.Key != linkAttribute[node.Data] || isHint(node) {
				continue
			}
			link, parsed := resolve(base, attribute.Val)
			switch {
			case node.Data == "base" && parsed != nil:
				base = parsed
			case link != "":
				found = append(found, link)
			}
		}
	}
	return found
}

// isHint reports whether node only names a host to connect to early.
func isHint(node *html.Node) bool {
	return slices.ContainsFunc(node.Attr, func(a html.Attribute) bool {
		return a.Key == "rel" && (strings.Contains(a.Val, "preconnect") || strings.Contains(a.Val, "dns-prefetch"))
	})
}

// asBrowsersDo mends what browsers accept in a URL.
var asBrowsersDo = strings.NewReplacer("\t", "", "\n", "", "\r", "", " ", "%20")

// resolve returns the one spelling of the URL that reference stands for, or "" if
// that is not for HTTP. A malformed reference is returned as it is, with a nil URL,
// and is reported when its turn comes.
func resolve(base *url.URL, reference string) (string, *url.URL) {
	reference, _, _ = strings.Cut(strings.TrimSpace(reference), "#")
	if scheme := schemePrefix.FindString(reference); scheme != "" && !strings.EqualFold(scheme, "http:") && !strings.EqualFold(scheme, "https:") {
		return "", nil
	}
	u, err := base.Parse(asBrowsersDo.Replace(reference))
	if err != nil {
		return reference, nil
	}
	u.Host, u.Path = strings.ToLower(u.Host), cmp.Or(u.Path, "/")
	return u.String(), u
}

var schemePrefix = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:`)
