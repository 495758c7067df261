"""The web app and its HTTP API."""

from hilum.service.web.app import create_app

__all__ = ["create_app"]
