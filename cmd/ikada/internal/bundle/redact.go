package bundle

import "regexp"

// redactions are the forms in which a secret can be recognised within other text. Each pattern begins with fixed
// text, which keeps the search of a large file quick. None ends within an escape or passes a quote, so JSON stays valid.
var redactions = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	// These are the login and the query of a URL. An identity provider's address may have a key in its query.
	{regexp.MustCompile(`://[^\s"\\/?#]*@`), "://[hidden]@"},
	{regexp.MustCompile(`://([^\s"\\?#]*)\?(?:[^\s"\\]|\\u0026)+`), "://$1?[hidden]"},
	// This is a JSON web token.
	{regexp.MustCompile(`eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`), "[hidden]"},
	{regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[\w+/= \r\n]|\\[rn])*`), "[hidden]"},
}

// redact hides what looks like a secret.
func redact(text []byte) []byte {
	for _, r := range redactions {
		text = r.pattern.ReplaceAll(text, []byte(r.replacement))
	}
	return text
}
