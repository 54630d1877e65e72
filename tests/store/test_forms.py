"""Remembering the forms that were sent."""

from blastcell.store.forms import SentForms


def test_a_form_is_claimed_once_and_remembers_where_it_led(store):
    forms = SentForms(store.db)
    assert forms.claim("digest")
    assert forms.is_under_way("digest")
    forms.finish("digest", "/analyses/1")
    assert not forms.claim("digest")
    assert not forms.is_under_way("digest")
    assert forms.led_to("digest") == "/analyses/1"


def test_a_form_that_failed_can_be_sent_again(store):
    forms = SentForms(store.db)
    forms.claim("digest")
    forms.release("digest")
    assert forms.claim("digest")
