import functools

import pytest

from tests.unity.csharp import Dotnet, Project, Variant


@pytest.fixture(scope="session")
def project_for(tmp_path_factory):
    dotnet = Dotnet()
    return functools.cache(lambda variant: Project(dotnet, variant, tmp_path_factory.mktemp("project")))


@pytest.fixture(scope="session")
def project(project_for):
    return project_for(Variant("3.0.0", 6000, "both"))
