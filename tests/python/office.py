"""A back office behind Authlib's OAuth 2 server, which verifies calls with the Standard Webhooks library.

Usage: office.py PORT LIFETIME [tls]. Each token and each accepted call is a line in `office.log`.
"""

import json
import os
import ssl
import sys
import time

from authlib.integrations.flask_oauth2 import AuthorizationServer, ResourceProtector
from authlib.oauth2.rfc6749 import ClientMixin, TokenMixin, grants
from authlib.oauth2.rfc6750 import BearerTokenValidator
from flask import Flask, request
from standardwebhooks import Webhook, WebhookVerificationError

port, lifetime = int(sys.argv[1]), int(sys.argv[2])
os.environ["AUTHLIB_INSECURE_TRANSPORT"] = "1"
app = Flask(__name__)
app.config["OAUTH2_TOKEN_EXPIRES_IN"] = {"client_credentials": lifetime}
tokens = {}


def note(**facts):
    with open("office.log", "a") as log:
        log.write(json.dumps(facts) + "\n")


class Client(ClientMixin):
    def get_client_id(self):
        return "edsn"

    def check_client_secret(self, secret):
        return secret == os.environ["PASSWORD"]

    def check_endpoint_auth_method(self, method, endpoint):
        return True

    def check_grant_type(self, grant_type):
        return True

    def get_allowed_scope(self, scope):
        return scope


class Token(TokenMixin):
    def __init__(self, scope):
        self.scope, self.expiry = scope, time.time() + lifetime

    def get_scope(self):
        return self.scope

    def is_expired(self):
        return time.time() > self.expiry

    def is_revoked(self):
        return False


class Grant(grants.ClientCredentialsGrant):
    TOKEN_ENDPOINT_AUTH_METHODS = ("client_secret_basic", "client_secret_post")


class Validator(BearerTokenValidator):
    def authenticate_token(self, text):
        return tokens.get(text)


def save_token(token, _request):
    tokens[token["access_token"]] = Token(token.get("scope"))
    note(token=token["access_token"])


server = AuthorizationServer(app, lambda name: Client() if name == "edsn" else None, save_token)
server.register_grant(Grant)
protect = ResourceProtector()
protect.register_token_validator(Validator())


@app.post("/token")
def token():
    return server.create_token_response()


@app.post("/api/<path:path>")
@protect("orders")
def call(path):
    try:
        Webhook(os.environ["HOOK_SECRET"]).verify(request.get_data(), dict(request.headers))
    except WebhookVerificationError:
        return "bad signature", 400
    if os.path.exists("busy"):
        return "busy", 503
    note(path=path, body=request.get_data(as_text=True), key=request.headers["webhook-id"])
    return {"authorization": request.headers["Authorization"]}


@app.after_request
def note_refusal(response):
    if response.status_code == 401 and request.path != "/token":
        note(refused=request.path)
    return response


context = None
if sys.argv[3:] == ["tls"]:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="ca.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain("server.pem", "server.key")
app.run("127.0.0.1", port, ssl_context=context)
