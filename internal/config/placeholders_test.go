package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const providerPackage = "org.apache.kafka.common.config.provider."

// loadWithProviders takes a file's lines separated by spaces, with DIR for a directory of secrets.
func loadWithProviders(t *testing.T, lines string) (*Settings, error) {
	dir := t.TempDir()
	for name, text := range map[string]string{"vault.properties": "\uFEFFAdmin = hunter2\r\nadmin=other\r\n", "admin": "hunter2\r\n", "latin": "hunter2\xe9"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	text := strings.NewReplacer(" ", "\n", "DIR", dir).Replace("cluster.admin.user=admin " + lines)
	return Load(Sources{File: write(t, text), Environment: []string{"ADMIN_PW=hunter2", "ODD_PW=${env:ADMIN_PW}", "TWO=2"}})
}

func TestKafkasProvidersAreResolved(t *testing.T) {
	for lines, want := range map[string]string{
		"${env:ADMIN_PW}":                    "hunter2",
		"a${env:TWO}b${env:TWO}":             "a2b2",
		"${env:ODD_PW}":                      "${env:ADMIN_PW}",
		"${file:DIR/vault.properties:Admin}": "hunter2",
		"${directory:DIR:admin}":             "hunter2",
		"pa$$w0rd{%}$ABC":                    "pa$$w0rd{%}$ABC",

		"${e:ADMIN_PW} config.providers=e config.providers.e.class=" + providerPackage + "EnvVarConfigProvider config.providers.e.param.allowlist.pattern=ADMIN_.*":           "hunter2",
		"${Dir:DIR:admin} config.providers=env,Dir config.providers.Dir.class=" + providerPackage + "DirectoryConfigProvider config.providers.Dir.param.allowed.paths=/x,DIR": "hunter2",
	} {
		s, err := loadWithProviders(t, "cluster.admin.password="+lines)
		require.NoError(t, err, lines)
		assert.Equal(t, want, adminPassword.Get(s), lines)
		assert.NotContains(t, noticeText(s), "config.providers")
	}
	s, err := loadWithProviders(t, "num.partitions=${env:TWO} num.io.threads=${UNUSED} ssl.principal.mapping.rules=RULE:(?P<n>.*)/${n}/")
	require.NoError(t, err)
	assert.EqualValues(t, 2, NumPartitions.Get(s))
}

func TestAnyOtherPlaceholderIsRefused(t *testing.T) {
	const foreign = "a placeholder that Ikada does not resolve"
	for lines, want := range map[string]string{
		"${hunter2}": foreign, "${env:hunter2": foreign, "$ADMIN_PW": foreign, "$(hunter2)": foreign, "{{hunter2}}": foreign, "%ADMIN_PW%": foreign,
		"x log.dirs=$HOME/data":  foreign,
		"${vault:hunter2:key}":   "names no provider",
		"${ADMIN_PW:-hunter2}":   "names no provider",
		"${env:ABSENT}":          `the variable "ABSENT" is not set`,
		"${file:DIR/admin}":      "${PROVIDER:PATH:KEY}",
		"${file:DIR/admin:key}":  `has no key "key"`,
		"${file:DIR/absent:key}": "no such file",
		"${directory:DIR:latin}": "is not UTF-8",
		"${directory:DIR:../x}":  "not the name of a file directly in",

		"${env:ADMIN_PW} config.providers=file":                                                   "names no provider",
		"${env:ADMIN_PW} config.providers.env.param.allowlist.pattern=ADMIN":                      "does not match the provider's allowlist.pattern",
		"${directory:DIR:admin} config.providers.directory.param.allowed.paths=DIRx":              "outside the provider's allowed.paths",
		"${file:DIR/a/../vault.properties:Admin} config.providers.file.param.allowed.paths=DIR/a": "outside the provider's allowed.paths",
		"x config.providers.file.param.allowed.path=/a":                                           "neither the class nor a parameter",
		"x config.providers=vault config.providers.vault.class=com.example.Vault":                 "Ikada has no other providers",
	} {
		_, err := loadWithProviders(t, "cluster.admin.password="+lines)
		if assert.ErrorContains(t, err, want, lines) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestAnOverriddenPlaceholderNeedsNoValue(t *testing.T) {
	s := mustLoad(t, Sources{File: write(t, "broker.rack=${env:NO_SUCH_RACK}"), Overrides: map[string]string{"broker.rack": "a"}})
	assert.Equal(t, "a", s.Node().Rack)
}

func TestPlaceholdersInAClientsFile(t *testing.T) {
	t.Setenv("SHOP_PW", "hunter2")
	const file = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nclient.id=${UNUSED}\nsasl.jaas.config=Module required username=shop password=\"PW\";"
	c, err := LoadClient(write(t, strings.Replace(file, "PW", "${env:SHOP_PW}", 1)))
	require.NoError(t, err)
	assert.Equal(t, "hunter2", c.Password)
	for _, placeholder := range []string{"${SHOP_PW}", "$SHOP_PW", "${env:NO_SUCH_PW}"} {
		_, err = LoadClient(write(t, strings.Replace(file, "PW", placeholder, 1)))
		assert.ErrorContains(t, err, "invalid setting sasl.jaas.config (in ", placeholder)
	}
}

func TestARunningClusterTakesNoPlaceholder(t *testing.T) {
	t.Setenv("ONE", "1")
	for key, row := range byKey {
		if _, err := CheckBroker(map[string]string{key: "${env:ONE}"}, true); row.dynamic() {
			assert.ErrorContains(t, err, "placeholder", key)
		}
	}
	for key := range byTopicName {
		_, err := CheckTopic(map[string]string{key: "${env:ONE}"})
		assert.Error(t, err, key)
	}
}

func TestAPlaceholderMayNotResolveToNothing(t *testing.T) {
	for _, value := range []string{"", " \n"} {
		for _, line := range []string{"log.dirs=${env:E}/data", "cluster.admin.password=${env:E}"} {
			_, err := Load(Sources{File: write(t, line), Environment: []string{"E=" + value}})
			assert.ErrorContains(t, err, `"${env:E}" resolves to empty text`, line)
		}
	}
}
