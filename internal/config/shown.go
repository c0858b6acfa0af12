package config

import (
	"regexp"
	"slices"
	"strings"

	clustersecret "github.com/ikada-io/ikada/internal/secret"
)

// This file decides which values may be shown.

// secretFiles are the settings that name a file with a secret, and so may be given the secret by mistake.
var secretFiles = []*setting{
	clusterSecretFile.setting, adminPasswordFile.setting, keystoreLocation.setting, keystoreKeyFile.setting,
	RemoteKeyFile.setting, RemoteSecretAccessKeyFile.setting,
}

// secretSetting finds a secret's key within the value of another key, as when two settings share a line.
var secretSetting = regexp.MustCompile(`(?i)(\.password|\.client\.secret|sasl\.jaas\.config|ssl\.keystore\.key|\.access\.key(\.id)?)\s*[=:]`)

// urlWithLogin finds a user or a password in a URL. No setting accepts one, and its refusal must not repeat it.
var urlWithLogin = regexp.MustCompile(`(?i)https?://.*@`)

// MayBeSecret says whether the text given for a key must stay out of messages and reports.
func MayBeSecret(key, text string) bool {
	row, _ := findRow(key)
	return IsSecret(key) || secretSetting.MatchString(text) || urlWithLogin.MatchString(text) || mayHoldStoreKeys(row, text) ||
		slices.Contains(secretFiles, row) && !clustersecret.IsPlainlyPath(text)
}

// IsSecret reports whether a key's value is one that must not be shown.
func IsSecret(key string) bool {
	row, _ := findRow(key)
	return row != nil && row.secret() || strings.HasSuffix(key, jaasKey) || strings.HasSuffix(key, ".password") ||
		strings.HasSuffix(key, ".client.secret") || strings.HasSuffix(key, ".passphrase")
}
