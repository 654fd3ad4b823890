package sandbox

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/docket-ledger/docket/event"
)

var (
	methods      = []string{"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"}
	defaultPorts = map[string]string{"http": "80", "https": "443"}
	hostName     = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)
)

func onlyReads(method string) bool { return slices.Contains(methods[:3], method) }

// target is the parts of a request that a pattern looks at, each in one spelling.
type target struct {
	method, scheme, host, port string
	// path and query are escaped, as they are sent.
	path, query string
}

func targetOf(method string, u *url.URL) (target, error) {
	t := target{method, u.Scheme, u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme]), cmp.Or(u.EscapedPath(), "/"), u.RawQuery}
	address, notAddress := netip.ParseAddr(t.host)
	port, badPort := strconv.ParseUint(t.port, 10, 16)
	switch {
	case !slices.Contains(methods, method):
		return t, errors.New("the method must be one of " + strings.Join(methods, ", "))
	case defaultPorts[u.Scheme] == "" || u.Opaque != "":
		return t, errors.New("the URL must begin with https:// or http://")
	case u.User != nil:
		return t, errors.New("the URL has a user name")
	case address.Zone() != "" || notAddress != nil && !hostName.MatchString(t.host):
		return t, errors.New("the host must be an IP address or a name in ASCII, with a wildcard only as its first label")
	case badPort != nil || port == 0:
		return t, errors.New("the port must be from 1 to 65535")
	case climbs(u.Path):
		return t, errors.New(`the path has a ".." segment`)
	}
	// Only now, since lower-casing makes ASCII of some letters that are not.
	t.host, t.port = strings.ToLower(t.host), strconv.FormatUint(port, 10)
	if notAddress == nil {
		t.host = address.Unmap().String()
	}
	return t, nil
}

// climbs reports whether some server would take a decoded path upwards, even one that decodes it again.
func climbs(path string) bool {
	again := strings.NewReplacer("%2e", ".", "%2f", "/", "%5c", "/", "%3b", "/", `\`, "/", ";", "/").Replace(strings.ToLower(path))
	return slices.Contains(strings.Split(again, "/"), "..")
}

// pattern is a target whose path and query may hold stars.
type pattern struct {
	target
	// subdomains says that it stands for the names below its host, and not for the host itself.
	subdomains bool
}

func parsePattern(text string) (pattern, error) {
	fields := strings.Fields(text)
	if len(fields) != 2 {
		return pattern{}, errors.New(`expected a method and a URL, such as "GET https://*.example.com/*"`)
	}
	u, err := url.Parse(fields[1])
	if err != nil {
		return pattern{}, errors.Unwrap(err)
	}
	var p pattern
	u.Host, p.subdomains = strings.CutPrefix(u.Host, "*.")
	if p.target, err = targetOf(fields[0], u); err != nil {
		return pattern{}, err
	}
	_, notAddress := netip.ParseAddr(p.host)
	switch {
	case u.Fragment != "":
		return pattern{}, errors.New("a fragment is never sent, so it cannot be matched")
	case p.subdomains && (notAddress == nil || strings.Trim(p.host, "0123456789.") == ""):
		return pattern{}, errors.New("a wildcard stands for names, not for addresses")
	case !event.IsIdentifier(p.capability()):
		return pattern{}, errors.New("the host is too long for a capability, which has at most 128 bytes")
	}
	// Escaping a path anew escapes its stars too.
	if u.RawPath != "" && p.path != u.RawPath {
		return pattern{}, errors.New("the path must be written with its percent escapes")
	}
	if p.query == "" && strings.HasSuffix(p.path, "*") {
		p.query = "*"
	}
	return p, nil
}

func (p pattern) capability() string {
	if p.subdomains {
		return "net:" + p.method + ":." + p.host
	}
	return "net:" + p.method + ":" + p.host
}

func (p pattern) matches(t target) bool {
	hostMatches := t.host == p.host
	if p.subdomains {
		hostMatches = strings.HasSuffix(t.host, "."+p.host)
	}
	return hostMatches && t.method == p.method && t.scheme == p.scheme && t.port == p.port && glob(p.path, t.path) && glob(p.query, t.query)
}

// match returns a request's target, or why the manifest denies it.
func (g *grants) match(method string, u *url.URL) (target, error) {
	t, err := targetOf(method, u)
	if err == nil && !slices.ContainsFunc(g.patterns, func(p pattern) bool { return p.matches(t) }) {
		err = errors.New("no pattern of the manifest matches it")
	}
	return t, err
}

// glob reports whether text matches a pattern in which a star stands for any text.
func glob(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	text, begins := strings.CutPrefix(text, parts[0])
	if !begins || len(parts) == 1 {
		return begins && text == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		var found bool
		if _, text, found = strings.Cut(text, part); !found {
			return false
		}
	}
	return strings.HasSuffix(text, parts[len(parts)-1])
}
