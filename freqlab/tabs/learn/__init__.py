"""The Learn tab."""

from freqlab.server.site import Tab
from freqlab.tabs.learn import views

TAB = Tab("Learn", views.ALL)
