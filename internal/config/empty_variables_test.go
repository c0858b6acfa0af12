package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoEmptyVariableHidesAValueOfTheFile(t *testing.T) {
	for key, row := range byKey {
		if _, _, ok := row.parse(""); !ok {
			continue
		}
		file := write(t, key+"=hunter2")
		for _, prefix := range []string{"IKADA_", "KAFKA_", "KAFKA_CFG_"} {
			variable := prefix + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
			_, err := Load(Sources{File: file, Environment: []string{variable + "="}})
			require.ErrorContains(t, err, variable+" is empty, and would turn off "+key+" from "+file+":1")
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestAnEmptyVariableIsRefusedUnderEverySpelling(t *testing.T) {
	file := write(t, "super.users=User:a\nssl.truststore.location=ca.pem\nlistener.name.sasl_ssl.ssl.key.password=x\n"+
		"zookeeper.connect=zk\nconfig.providers.env.param.allowlist.pattern=A\n")
	for _, variables := range []string{
		"KAFKA_SUPER_USERS=;", "KAFKA_LISTENER_NAME_SSL_SSL_TRUSTSTORE_LOCATION=", "IKADA_LISTENER_NAME_SASL_SSL_SSL_KEY_PASSWORD=",
		"KAFKA_ZOOKEEPER_CONNECT=", "IKADA_CONFIG_PROVIDERS_ENV_PARAM_ALLOWLIST_PATTERN=",
		"IKADA_AUTHORIZER_CLASS_NAME= KAFKA_AUTHORIZER_CLASS_NAME=standard", "KAFKA_AUTHORIZER_CLASS_NAME= IKADA_IMAGE_AUTHORIZER_CLASS_NAME=standard",
	} {
		_, err := Load(Sources{File: file, Environment: strings.Fields(variables)})
		assert.ErrorContains(t, err, "is empty, and would turn off", variables)
	}
}

func TestAnEmptyVariableThatHidesNothingIsAccepted(t *testing.T) {
	const empty = "KAFKA_AUTHORIZER_CLASS_NAME="
	file := write(t, "authorizer.class.name=standard")
	assert.False(t, authorizer.Get(mustLoad(t, Sources{Environment: []string{empty}})))
	assert.False(t, authorizer.Get(mustLoad(t, Sources{File: file, Environment: []string{empty}, Overrides: map[string]string{"authorizer.class.name": ""}})))
	assert.True(t, authorizer.Get(mustLoad(t, Sources{File: file, Environment: []string{empty, "IKADA_AUTHORIZER_CLASS_NAME=standard"}})))
	assert.True(t, authorizer.Get(mustLoad(t, Sources{Environment: []string{"KAFKA_CFG_AUTHORIZER_CLASS_NAME=standard", empty}})))
}
