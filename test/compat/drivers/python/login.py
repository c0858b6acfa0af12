"""Writes a record and reads it back in a group, with SCRAM over TLS. It runs on kafka-python 2.0.2."""

import sys

from kafka import KafkaConsumer, KafkaProducer


def main() -> None:
    servers, authority, mechanism, user, password, topic = sys.argv[1:]
    login = {
        "bootstrap_servers": servers,
        "security_protocol": "SASL_SSL",
        "ssl_cafile": authority,
        "sasl_mechanism": mechanism,
        "sasl_plain_username": user,
        "sasl_plain_password": password,
    }
    KafkaProducer(acks="all", **login).send(topic, b"hello").get(timeout=60)
    consumer = KafkaConsumer(topic, group_id=topic, auto_offset_reset="earliest", **login)
    print(next(consumer).value.decode())


if __name__ == "__main__":
    main()
