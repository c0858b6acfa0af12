package web

// collectTokenKeys shows whether the broker can verify tokens, and whether it would learn of a new key.
func (s *handler) collectTokenKeys(out series) {
	for listener, verifier := range s.Access.TokenVerifiers() {
		count, current := verifier.Keys()
		out.gauge("oauth_keys", "Keys of the identity provider with which a listener verifies tokens.", int64(count), "listener", listener)
		out.gauge("oauth_keys_current", "1 if the last attempt to read those keys succeeded.", one(current), "listener", listener)
	}
}
