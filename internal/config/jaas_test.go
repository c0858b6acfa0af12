package config

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/jaas"
)

const twoSASLListeners = "listeners=IN_SIDE://localhost:1,OUT://localhost:2\nsasl.enabled.mechanisms=PLAIN\n" +
	"listener.security.protocol.map=IN_SIDE:SASL_PLAINTEXT,OUT:SASL_PLAINTEXT\n"

func TestJAASUsersBelongToTheirListener(t *testing.T) {
	const module = jaas.PlainLoginModule + ` required username="admin" password="own"`
	for name, from := range map[string]Sources{
		"a file": {File: write(t, twoSASLListeners+"listener.name.out.plain.sasl.jaas.config="+module+";\n"+
			"listener.name.in_side.plain.sasl.jaas.config="+module+" \\\r\n  user_admin=\"hunter2\" \\\r\n  user_Shop=\"a; b\";\r\n")},
		"variables": {File: write(t, twoSASLListeners), Environment: []string{
			"KAFKA_LISTENER_NAME_IN_SIDE_PLAIN_SASL_JAAS_CONFIG=" + module + "\n user_admin=\"hunter2\"\n user_Shop='a; b';\n",
		}},
		"a placeholder": {Environment: []string{"SECRET=hunter2"}, File: write(t, twoSASLListeners+
			"listener.name.in_side.plain.sasl.jaas.config="+module+` user_admin="${env:SECRET}" user_Shop="a; b";`)},
	} {
		s, report, err := Check(from)
		require.NoError(t, err, name)
		assert.Equal(t, map[string]string{"admin": "hunter2", "Shop": "a; b"}, s.Protection("IN_SIDE").PlainUsers, name)
		assert.Nil(t, s.Protection("OUT").PlainUsers, name)
		assert.NotContains(t, fmt.Sprint(report, s.DescribeBroker()), "hunter2", name)
	}
}

func TestJAASSettingsThatCannotTakeEffect(t *testing.T) {
	const key, users = "listener.name.out.plain.sasl.jaas.config=", ` required user_a="hunter2"`
	for line, want := range map[string]string{
		key + jaas.PlainLoginModule + users:                                               "does not end with a semicolon",
		key + jaas.PlainLoginModule + " required \\ \n user_a=\"hunter2\";":               "line 4 has a space after its backslash",
		key + jaas.PlainLoginModule + " \\\n required \\\t\r\n user_a=\"hunter2\";":       "line 5 has a space after its backslash",
		key + "\\ \n" + jaas.PlainLoginModule + users + ";":                               "line 4 has a space after its backslash",
		"super.users=User:a;\\ \n User:b":                                                 "line 4 has a space after its backslash",
		key + jaas.PlainLoginModule + " required\n user_a=\"hunter2\";":                   "does not end with a semicolon",
		key + jaas.PlainLoginModule + "\n" + users + ";":                                  "it must begin with the class",
		"listener.name.out.scram-sha-256.sasl.jaas.config=M required":                     "does not end with a semicolon",
		key + "com.example.LdapLoginModule" + users + ";":                                 "its login module must be",
		"listener.name.uot.plain.sasl.jaas.config=" + jaas.PlainLoginModule + users + ";": "is for a listener that is not in",
		"listener.name.out.sasl.jaas.config=" + jaas.PlainLoginModule + users + ";":       "count only in",
	} {
		_, err := Load(Sources{File: write(t, twoSASLListeners+line)})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	s, err := Load(Sources{File: write(t, twoSASLListeners+"listener.name.out.sasl.enabled.mechanisms=SCRAM-SHA-256\n"+key+jaas.PlainLoginModule+users+";")})
	require.NoError(t, err)
	assert.Contains(t, noticeText(s), "OUT does not offer PLAIN")

	_, err = LoadClient(write(t, "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.jaas.config=M required username=a password=\"hunter2;"))
	require.ErrorContains(t, err, "option number 2")
	assert.NotContains(t, err.Error(), "hunter2")
}
