package sandbox

import (
	"math/rand/v2"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

func TestAPatternMatchesThePartsOfTheParsedURL(t *testing.T) {
	for text, urls := range map[string]map[string]bool{
		"GET https://*.example.com/*": {
			"https://a.example.com": true, "https://A.b.Example.COM:443/x/y?z#w": true, "HTTPS://a.example.com/a%2Fb..c": true,
			"https://example.com/": false, "https://.example.com/": false, "https://a.example.com./": false, "https://aexample.com/": false,
			"https://a.example.com.other.test/": false, "https://a.example.com@other.test/": false, "https://me@a.example.com/": false,
			"https://other.test#.example.com/": false, "https://a.ex\u0430mple.com/": false, "https://\u212a.example.com/": false,
			"https://*.example.com/": false, "http://a.example.com:443/": false, "https://a.example.com:444/": false, "https:a.example.com": false,
		},
		"GET https://example.com/public/*": {
			"https://example.com/public/a/b": true, "https://example.com/public": false, "https://example.com/publicity": false,
			"https://example.com/public/../admin": false, "https://example.com/public/%2e%2E/admin": false, "https://example.com/public/..%2fadmin": false,
			"https://example.com/public/%252e%252e/admin": false, "https://example.com/public/..;/admin": false,
			"https://example.com/public/..%253b/admin": false, `https://example.com/public/..\admin`: false,
			"https://example.com/public%2Fa": false, "https://example.com?/public/a": false,
		},
		"GET https://example.com/users/*/name": {
			"https://example.com/users/7/name": true, "https://example.com/users/7/name?x": false, "https://example.com/users/7/keys?/name": false,
		},
		"GET https://example.com/find?q=*": {"https://example.com/find?q=a": true, "https://example.com/find": false},
		"GET https://example.com/a%20b/*":  {"https://example.com/a b/c": true, "https://example.com/a%20b/c": true},
		"GET http://[::1]:8080":            {"http://[0::1]:8080/": true, "http://[::1%25lo]:8080/": false, "http://[::1]:8080/a": false},
	} {
		p := must(parsePattern(text))
		for address, want := range urls {
			to, err := targetOf("GET", must(url.Parse(address)))
			if got := err == nil && p.matches(to); got != want {
				t.Errorf("%s matches %s: %t", text, address, got)
			}
		}
	}
}

func TestAPatternThatCouldMisleadIsRefused(t *testing.T) {
	for _, text := range []string{
		"", "https://example.com/*", "GET example.com/*", "get https://example.com/", "* https://example.com/", "CONNECT https://example.com/",
		"GET https://*/*", "GET https://*example.com/", "GET https://example.*/", "GET https://example.com*", "GET https://a.*.example.com/",
		"GET https://*.0.0.1/", "GET https://example.com:*/", "GET https://example.com:0/", "GET https://a@example.com/", "GET ftp://example.com/",
		"GET https://example.com/#a", "GET https://example.com/é/*", "GET https://" + strings.Repeat("a.", 70) + "com/",
	} {
		if p, err := parsePattern(text); err == nil {
			t.Errorf("%q is read as %+v", text, p)
		}
	}
}

func TestGlobAgreesWithARegularExpression(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	word := func(letters string) (text string) {
		for range random.IntN(7) {
			text += string(letters[random.IntN(len(letters))])
		}
		return text
	}
	for range 5000 {
		pattern, text := word("ab*"), word("ab")
		if want := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(text); glob(pattern, text) != want {
			t.Fatalf("%q matches %q: %t", pattern, text, !want)
		}
	}
}

func TestOnlyAddressesOfTheInternetAtLargeArePublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::1.1.1.1",
		false: "0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.31.255.255 192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255 " +
			":: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: 2001::1 fc00::1 fe80::1 fec0::1 ff02::1 2606:4700::1%eth0",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("%s is public: %t", address, !want)
			}
		}
	}
}
